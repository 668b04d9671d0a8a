"""Folders that some providers list without a mark, although mail cannot be filed into them."""

from collections.abc import Collection

from streamnb.transport.folders import name_key

# Exchange names these in the user's language. For a language that is missing, see `Sketch.is_stub`.
_EXCHANGE = (
    """calendar, kalender, calendrier, calendario, calendário, agenda, kalendarz, kalendář,
    kalenteri, naptár, takvim, ημερολόγιο, календарь, календар, 予定表, 日历, 行事曆, 일정""",
    """contacts, suggested contacts, kontakte, contactos, contatos, contatti, contactpersonen,
    kontakter, kontakty, yhteystiedot, névjegyalbum, kişiler, επαφές, контакты, контакти, 連絡先,
    联系人, 連絡人, 연락처""",
    """tasks, aufgaben, tâches, tareas, tarefas, attività, taken, uppgifter, opgaver, oppgaver,
    zadania, úkoly, tehtävät, feladatok, görevler, εργασίες, задачи, завдання, タスク, 任务, 工作,
    작업""",
    """notes, notizen, notas, anotações, note, notities, anteckningar, noter, notater, notatki,
    poznámky, muistiinpanot, muistilaput, feljegyzések, notlar, σημειώσεις, заметки, нотатки, メモ,
    便笺, 記事, 메모""",
    """journal, diario, diário, logboek, logg, dziennik, deník, päivyri, napló, günlük, χρονικό,
    дневник, журнал, ジャーナル, 履歴, 日记, 日誌, 업무 일지""",
    """sync issues, synchronisierungsprobleme, problèmes de synchronisation,
    problemas de sincronización, problemas de sincronização, problemi di sincronizzazione,
    synchronisatieproblemen, synkroniseringsproblem, synkroniseringsfejl, synkroniseringsfeil,
    problemy z synchronizacją, ошибки синхронизации, 同期の問題, 同步问题, 동기화 문제""",
    """conversation history, verlauf der unterhaltung, aufgezeichnete unterhaltungen,
    historique des conversations, historial de conversaciones, histórico de conversa,
    cronologia conversazioni, gesprekgeschiedenis, konversationshistorik, samtaleoversigt,
    historia konwersacji, журнал бесед, 会話の履歴, 对话历史记录, 대화 내용""",
    """rss feeds, rss subscriptions, rss-abonnements, flux rss, fuentes rss, feed rss""",
)
_KINDS = {name_key(name): kind for kind, names in enumerate(_EXCHANGE) for name in names.split(",")}
_TELLING_KINDS = 3  # on another server, a person may well call a folder Notes or Tasks


def not_for_mail(top_folders: Collection[str], greeting: str) -> set[str]:
    """Those of the outermost folders. `greeting` is the server's first line."""
    kinds = {name: _KINDS[key] for name in top_folders if (key := name_key(name)) in _KINDS}
    if "microsoft exchange" in greeting.lower() or _is_exchange(set(kinds.values())):
        return set(kinds)
    # A move to one of Proton's labels adds the label, and leaves the message where it is.
    if "Labels" in top_folders and ("Folders" in top_folders or "proton" in greeting.lower()):
        return {"Labels"}
    return set()


def _is_exchange(kinds: set[int]) -> bool:
    has_calendar = 0 in kinds
    return has_calendar and len(kinds) >= _TELLING_KINDS
