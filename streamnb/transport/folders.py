"""What a mail folder is called and what it is for, the same for files, Dovecot and IMAP."""

import re
import unicodedata
from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from streamnb.config.folders import FolderSettings


class Role(StrEnum):
    INBOX = "inbox"
    JUNK = "junk"
    HAM = "ham"  # named for holding good mail, as in a corpus
    ARCHIVE = "archive"
    PLAIN = "plain"  # any other folder that a person sorts mail into
    TRASH = "trash"
    SENT = "sent"
    DRAFTS = "drafts"  # and other mail that has not been sent
    ALL = "all"  # a view of mail that lies elsewhere: Gmail's All Mail, Starred and Important
    IGNORED = "ignored"

    @property
    def teaches(self) -> bool:
        """Whether lying in such a folder is a judgement on mail that was received."""
        return self not in (Role.TRASH, Role.SENT, Role.DRAFTS, Role.ALL, Role.IGNORED)


class Folder(NamedTuple):
    name: str  # with the folders above it, as the server names it: "Work.Clients"
    role: Role


NOT_FOR_MAIL = "\\notformail"  # a mark of our own, for what a provider should have marked

# RFC 6154, RFC 8457, what Gmail's older XLIST sends, and two of Cyrus.
_MARKS = {
    "\\junk": Role.JUNK,
    "\\spam": Role.JUNK,
    "\\trash": Role.TRASH,
    "\\sent": Role.SENT,
    "\\drafts": Role.DRAFTS,
    "\\archive": Role.ARCHIVE,
    "\\all": Role.ALL,
    "\\allmail": Role.ALL,
    "\\flagged": Role.ALL,
    "\\starred": Role.ALL,
    "\\important": Role.ALL,
    "\\scheduled": Role.DRAFTS,
    "\\snoozed": Role.IGNORED,
    NOT_FOR_MAIL: Role.IGNORED,
}
_USUAL_NAMES = {
    Role.INBOX: """inbox, boîte de réception, posteingang, bandeja de entrada, recibidos,
        posta in arrivo, caixa de entrada, postvak in, inkorg, inkorgen, indbakke, innboks,
        saapuneet, odebrane, skrzynka odbiorcza, doručená pošta, beérkezett üzenetek,
        gelen kutusu, εισερχόμενα, входящие, вхідні, דואר נכנס, البريد الوارد, علبة الوارد,
        受信トレイ, 受信箱, 收件箱, 收件匣, 받은 편지함, 받은 메일함, กล่องจดหมาย, hộp thư đến,
        kotak masuk""",
    Role.JUNK: """bulk, bulk mail, courrier indésirable, courriers indésirables, indésirables,
        indésirable, éléments indésirables, pourriel, pourriels, spamverdacht, unerwünscht,
        correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata,
        lixo eletrônico, lixo electrónico, e-mail de lixo, ongewenste e-mail, ongewenst,
        skräppost, uønsket mail, uønsket post, uønsket e-post, søppelpost, roskaposti,
        wiadomości-śmieci, niechciane, nevyžádaná pošta, levélszemét, gereksiz,
        gereksiz e-posta, istenmeyen, ανεπιθύμητα, ανεπιθύμητη αλληλογραφία, спам,
        нежелательная почта, небажана пошта, דואר זבל, ספאם, الرسائل غير المرغوب فيها,
        البريد غير الهام, 迷惑メール, 迷惑メールフォルダ, 垃圾邮件, 垃圾郵件, 스팸, 스팸함,
        스팸 편지함, 스팸 메일함, 스팸 메일, 정크, 정크 메일, 정크 메일함, 정크 편지함, จดหมายขยะ,
        อีเมลขยะ, สแปม, thư rác, email sampah, स्पैम""",
    Role.TRASH: """trash, bin, deleted, deleted items, deleted messages, corbeille,
        éléments supprimés, messages supprimés, papierkorb, gelöscht, gelöschte elemente,
        gelöschte objekte, papelera, elementos eliminados, eliminados, cestino, posta eliminata,
        lixeira, lixo, itens excluídos, itens eliminados, prullenbak, prullenmand,
        verwijderde items, papperskorg, papperskorgen, borttaget, borttagna objekt, papirkurv,
        slettet post, slettede elementer, roskakori, poistetut, kosz, elementy usunięte, koš,
        odstraněná pošta, kuka, törölt elemek, çöp kutusu, silinmiş öğeler, κάδος απορριμμάτων,
        διαγραμμένα, корзина, удаленные, кошик, видалені, אשפה, פריטים שנמחקו, المهملات,
        العناصر المحذوفة, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 废纸篓, 垃圾桶,
        刪除的郵件, 휴지통, 지운 편지함, 지운 메일함, 삭제된 항목, ถังขยะ, thùng rác, sampah""",
    Role.SENT: """sent, sent items, sent messages, sent mail, envoyés, éléments envoyés,
        messages envoyés, gesendet, gesendete elemente, gesendete objekte, enviados, enviadas,
        elementos enviados, posta inviata, inviata, inviati, itens enviados, e-mails enviados,
        verzonden, verzonden items, verzonden berichten, skickat, skickade objekt, sendt,
        sendt post, sendte elementer, lähetetyt, wysłane, elementy wysłane, odeslaná pošta,
        elküldött elemek, gönderilmiş öğeler, gönderilmiş postalar, απεσταλμένα, отправленные,
        надіслані, דואר יוצא, פריטים שנשלחו, البريد المرسل, العناصر المرسلة, 送信済み,
        送信済みメール, 送信済みアイテム, 送信済みトレイ, 已发送, 已发送邮件, 已发邮件, 寄件備份,
        보낸 편지함, 보낸 메일함, ส่งแล้ว, thư đã gửi, terkirim""",
    Role.DRAFTS: """drafts, draft, outbox, templates, unsent messages, brouillons,
        boîte d'envoi, entwürfe, postausgang, borradores, bandeja de salida, bozze,
        posta in uscita, rascunhos, caixa de saída, concepten, postvak uit, utkast, kladder,
        luonnokset, wersje robocze, kopie robocze, koncepty, piszkozatok, taslaklar, πρόχειρα,
        черновики, исходящие, чернетки, טיוטות, المسودات, 下書き, 送信トレイ, 草稿, 草稿箱,
        发件箱, 임시 보관함, 보낼 편지함, ฉบับร่าง, thư nháp, draf""",
    Role.ARCHIVE: """archive, archives, archived, archiv, archivo, archivio, arquivo, archief,
        arkiv, arkisto, archiwum, arşiv, архив, архів, アーカイブ, 归档, 存档, 封存, 보관함,
        보관 편지함""",
    Role.ALL: """all mail, tous les messages, alle nachrichten, todos los mensajes,
        tutti i messaggi, todos os e-mails, todo o correio, alle e-mail, alle berichten, вся почта,
        すべてのメール, 所有邮件, 全部郵件, 전체 보관함, 전체 메일""",
}
_PATTERNS = {
    Role.JUNK: re.compile(r"(spam|junk)(e?mail)?\d*"),
    Role.HAM: re.compile(r"(ham|no[nt]?(spam|junk))\d*"),
}
_GMAIL = ("[gmail]", "[googlemail]")  # holds the system's folders only, in the user's language
_SHIFTED = re.compile(r"&([A-Za-z0-9+,]*)-")


def decode_name(name: str) -> str:
    """A name in IMAP's modified UTF-7 (RFC 3501, 5.1.3), as Maildirs and IMAP spell it."""

    def unshift(match: re.Match[str]) -> str:
        try:
            return f"+{match[1].replace(',', '/')}-".encode().decode("utf-7") if match[1] else "&"
        except UnicodeError:  # "R&D-2024", in a store that does not encode names
            return match[0]

    return _SHIFTED.sub(unshift, name)


def folder(
    name: str, settings: FolderSettings, separator: str | None = None, marks: Collection[str] = ()
) -> Folder:
    """The folder of a decoded name. Without a `separator`, both "." and "/" divide it.

    A setting beats a special-use mark, which beats the name.
    """
    name = "INBOX" if name.upper() == "INBOX" else unicodedata.normalize("NFC", name)
    path = _path(name, separator)
    marked = [_MARKS[mark.lower()] for mark in marks if mark.lower() in _MARKS]
    role = _role_by_setting(path, settings, separator) or next(iter(marked), None)
    return Folder(name, role or _role_by_name(path))


def _path(name: str, separator: str | None) -> list[str]:
    return [
        name_key(part) for part in (name.split(separator) if separator else re.split("[./]", name))
    ]


def name_key(name: str) -> str:
    """Mail programs differ in case, accents and spaces: "Éléments envoyés", "Junk-E-Mail"."""
    decomposed = unicodedata.normalize("NFKD", name.casefold().replace("ı", "i"))
    return re.sub(r"[\s_'\u2019\u0300-\u036f-]", "", decomposed)


_ROLES = {name_key(name): role for role, names in _USUAL_NAMES.items() for name in names.split(",")}


def _role_by_setting(
    path: list[str], settings: FolderSettings, separator: str | None
) -> Role | None:
    """By the innermost folder that a setting names."""
    named = {
        tuple(_path(name, separator)): Role(role) for role, names in settings for name in names
    }
    outwards = (tuple(path[:depth]) for depth in range(len(path), 0, -1))
    return next((named[above] for above in outwards if above in named), None)


def _role_by_name(path: list[str]) -> Role:
    """By the innermost name that tells, except that all that lies in the trash is trash."""
    roles = [_role_of_word(name) for name in path]
    for role in roles:
        if not role.teaches:
            return role
    if roles[-1] is Role.INBOX:
        return Role.INBOX
    # Some servers keep every folder inside the inbox, so that says nothing of them.
    telling = [role for role in roles if role not in (Role.PLAIN, Role.INBOX)]
    if telling:
        return telling[-1]
    return Role.ALL if path[0] in _GMAIL else Role.PLAIN


def _role_of_word(key: str) -> Role:
    matching = (role for role, pattern in _PATTERNS.items() if pattern.fullmatch(key))
    return _ROLES.get(key) or next(matching, Role.PLAIN)
