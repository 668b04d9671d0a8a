-- Tells the worker when a user renames or deletes a folder, of which Sieve hears nothing.

-- The names go to standard input, so that no shell reads them.
local function teach(act, ...)
  local script = assert(io.popen("/etc/dovecot/streamnb/teach " .. act, "w"))
  script:write(table.concat({...}, "\n"), "\n")
  script:close()
end

function dovecot_lua_notify_begin_txn(user)
  return {user = user.username}
end

function dovecot_lua_notify_event_mailbox_rename(context, event)
  teach("rename", context.user, event.mailbox_old, event.mailbox)
end

function dovecot_lua_notify_event_mailbox_delete(context, event)
  teach("delete", context.user, event.mailbox)
end

function dovecot_lua_notify_end_txn(context, success)
end
