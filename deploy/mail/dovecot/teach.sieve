require ["copy", "imapsieve", "special-use", "variables", "vnd.dovecot.environment",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

# The worker decides what a move means, from the folders' names and special-use marks.
set "new" "${env.imap.mailbox}";

if string "${env.imap.cause}" "APPEND" {
  # Other uploads teach nothing, and a migration would bring thousands.
  if specialuse_exists "${new}" "\\Sent" {
    pipe :copy "teach" ["move", "${env.imap.user}", "", "", "${new}", "\\Sent"];
  } elsif string :matches "${new}" ["Sent*", "INBOX?Sent*"] {
    pipe :copy "teach" ["move", "${env.imap.user}", "", "", "${new}", ""];
  }
  stop;
}

set "old" "${env.vnd.dovecot.mailbox_from}";
set "new" "${env.vnd.dovecot.mailbox_to}";

if specialuse_exists "${old}" "\\Junk" { set "old_mark" "\\Junk"; }
elsif specialuse_exists "${old}" "\\Trash" { set "old_mark" "\\Trash"; }
elsif specialuse_exists "${old}" "\\Drafts" { set "old_mark" "\\Drafts"; }
elsif specialuse_exists "${old}" "\\Archive" { set "old_mark" "\\Archive"; }

if specialuse_exists "${new}" "\\Trash" { set "new_mark" "\\Trash"; }
elsif specialuse_exists "${new}" "\\Junk" { set "new_mark" "\\Junk"; }
elsif specialuse_exists "${new}" "\\Sent" { set "new_mark" "\\Sent"; }
elsif specialuse_exists "${new}" "\\Drafts" { set "new_mark" "\\Drafts"; }
elsif specialuse_exists "${new}" "\\Archive" { set "new_mark" "\\Archive"; }

pipe :copy "teach" ["move", "${env.imap.user}", "${old}", "${old_mark}", "${new}", "${new_mark}"];
