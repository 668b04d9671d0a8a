"""What mail programs and people write at the start of a quote, a forward or a signature."""


def _listed(text: str) -> list[str]:
    return [" ".join(phrase.split()) for phrase in text.split(",")]


ON = _listed("On, Am, Le, El, Em, Il, Op, Den, W dniu")
WROTE = _listed(
    """wrote, writes, schrieb, écrit, escribió, escreveu, scritto, schreef, geschreven, skrev,
    kirjoitti, napisał, pisze, napsal, yazdı, писал, пишет, 写道, 寫道, 작성, 書きました"""
)
FROM = _listed(
    "From, FROM, Von, De, Da, Van, Från, Fra, Od, От, Lähettäjä, 发件人, 寄件者, 差出人, 보낸 사람"
)
AFTER_FROM = _listed(
    """sent, date, to, subject, gesendet, datum, an, envoyé, à, enviado, enviado el, enviada em,
    fecha, para, inviato, data, verzonden, skickat, sendt, wysłano, отправлено, дата, lähetetty,
    发送时间, 寄件日期, 送信日時, 보낸 날짜"""
)
ORIGINAL = _listed(
    """original message, original appointment, reply message, original nachricht,
    ursprüngliche nachricht, message d'origine, mensaje original, mensagem original,
    messaggio originale, oorspronkelijk bericht, ursprungligt meddelande, oprindelig meddelelse,
    исходное сообщение, 原始邮件, 元のメッセージ, 원본 메시지, reply above this line,
    please reply above this line, please type your reply above this line"""
)
FORWARDED = _listed(
    """forwarded message, forwarded by, begin forwarded message, weitergeleitete nachricht,
    anfang der weitergeleiteten, message transféré, début du message réexpédié,
    début du message transféré, mensaje reenviado, inicio del mensaje reenviado,
    mensagem encaminhada, messaggio inoltrato, doorgestuurd bericht, vidarebefordrat meddelande,
    пересылаемое сообщение, 转发邮件, 转发的邮件, 転送メッセージ, 전달된 메시지"""
)
FORWARD_PREFIXES = _listed("fwd, fw, wg, tr, rv, enc, doorst, vb, vl, pd, 转发, 轉寄, 転送, 전달")
CLOSINGS = _listed(
    """best regards, kind regards, warm regards, warmest regards, with best regards,
    with kind regards, thanks and regards, thanks & regards, best wishes, regards, best, cheers,
    many thanks, thanks, thank you, sincerely yours, sincerely, all the best, yours sincerely,
    yours faithfully, yours truly, mit freundlichen grüßen, mit freundlichen grüssen, viele grüße,
    beste grüße, liebe grüße, freundliche grüße, freundliche grüsse, cordialement,
    bien cordialement, saludos cordiales, saludos, un saludo, atentamente, atenciosamente,
    cordiali saluti, met vriendelijke groeten, met vriendelijke groet, med vänlig hälsning,
    med venlig hilsen, pozdrawiam, с уважением"""
)
APPS = _listed(
    """Sent from my, Sent from Mail for, Sent from Outlook, Sent from Yahoo, Sent from Proton,
    Sent from Samsung, Sent with Proton, Sent via, Get Outlook for, Von meinem, Envoyé de mon,
    Envoyé depuis mon, Enviado desde mi, Enviado do meu, Inviato da, Verzonden vanaf"""
)
NOTICE_HEADINGS = _listed(
    """confidentiality notice, confidentiality note, confidentiality statement, confidentiality,
    disclaimer, legal notice, legal disclaimer, privileged and confidential"""
)
NOTICES = _listed(
    """please consider the environment, if you are not the intended, if you are not the named,
    if you have received this email in error, if you have received this e-mail in error,
    if you have received this message in error"""
)
# Any other legal notice starts so, names the message, and then calls it confidential.
NOTICE_STARTS = _listed(
    "this, the information, the content, notice, important, diese, ce, este, esta, quest, dit"
)
MESSAGE = _listed(
    """email, e-mail, message, communication, transmission, nachricht, courriel, mensaje, mensagem,
    correo, messaggio, bericht"""
)
CONFIDENTIAL = _listed(
    """confidential, confidentiel, confidencial, privileged, intended only, intended solely,
    vertraulich, riservat, vertrouwelijk"""
)
# A text with no other words says nothing of its own.
FILLERS = _listed(
    """hi, hello, dear, all, team, fyi, please, pls, see, look, at, read, check, the, this, below,
    attached, message, for, your, information, thank, thanks, you, regards, best, kind, cheers"""
)

FIRST_ON_A_LINE = (
    *(word + " " for word in ON),
    *(word + after for word in FROM for after in " :："),
    *(*FORWARDED, *CLOSINGS, *APPS, *NOTICE_HEADINGS, *NOTICES, *NOTICE_STARTS),
)
