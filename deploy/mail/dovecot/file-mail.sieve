require ["fileinto", "mailbox", "special-use", "variables", "vnd.dovecot.environment",
         "vnd.dovecot.execute"];

# The worker knows what this user has taught, and whom they have written to.
# While it is down, the verdict of the scan counts.
if not execute :pipe :output "folder" "sort" "${env.vnd.dovecot.username}" {
  set "folder" "";
  if header :is "X-Spam-Flag" "YES" { set "folder" "\\Junk"; }
}

if string "${folder}" "\\Junk" {
  fileinto :specialuse "\\Junk" :create "Junk";
  stop;
}

# A class of the site's model that is the name of one of the user's folders is filed there.
if anyof (header :matches "X-Streamnb-Class" "*", header :matches "X-Spam-Status" "* class=*") {
  set "class" "${1}";
  if not exists "X-Streamnb-Class" { set "class" "${2}"; }  # through a milter
  if allof (not string "${class}" "spam", mailboxexists "${class}") {
    fileinto "${class}";
    stop;
  }
}

# Other mail goes where this user has moved mail like it.
if allof (not string "${folder}" ["", "INBOX"], mailboxexists "${folder}") {
  fileinto "${folder}";
}
