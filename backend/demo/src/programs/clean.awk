# Turns a sales CSV into rows of: order, month, region, product, amount.
# It drops repeated rows, and stops at any value that it would have to guess.
function fail(why) { print "line " NR ": " why > "/dev/stderr"; failed = 1; exit 1 }
function trim(s) { gsub(/([ \t\r\n]|\302\240)+/, " ", s); gsub(/^ | $/, "", s); return s }

function cells(line, sep,    n, i, c, quoted) {
  split("", cell); n = 1
  for (i = 1; i <= length(line); i++) {
    c = substr(line, i, 1)
    if (quoted && c == "\"" && substr(line, i + 1, 1) == "\"") { cell[n] = cell[n] c; i++ }
    else if (c == "\"" && (quoted || trim(cell[n]) == "")) quoted = !quoted
    else if (c == sep && !quoted) n++
    else cell[n] = cell[n] c
  }
  for (i = 1; i <= n; i++) cell[i] = trim(cell[i])
  unclosed = quoted
  return n
}

function header(line, sep,    i, name) {
  split("", at); width = cells(line, sep)
  for (i = 1; i <= width; i++) {
    name = tolower(cell[i]); gsub(/[^a-z]/, "", name)
    if (name in at) at[name] = 0; else at[name] = i
  }
  return at["orderid"] && at["date"] && at["region"] && at["product"] && at["amount"]
}

function month(s,    part) {
  split(s, part, /[^0-9]/)
  if (s !~ /^[0-9][0-9][0-9][0-9][-.\/][0-9][0-9]?[-.\/][0-9]/ || part[2] < 1 || part[2] > 12)
    fail("write the date \"" s "\" as year-month-day")
  return sprintf("%d-%02d", part[1], part[2])
}

function amount(s,    n) {
  if (tolower(s) ~ /^(n\/?a|null|none|nan|-)?$/) return "N/A"
  n = s; sub(/\$ ?/, "", n)
  if (n ~ /^[-+]?[0-9]+(,[0-9][0-9][0-9])+\.[0-9]+$/) gsub(/,/, "", n)
  if (n !~ /^[-+]?[0-9]+(\.[0-9][0-9]?)?$/) fail("write the amount \"" s "\" like 1234.50")
  return n + 0 == 0 ? 0 : sprintf("%.2f", n)
}

# One spelling for names that differ only in letter case or a full stop.
function label(kind, s,    key) {
  if (s == "") s = "(none)"
  key = kind ":" tolower(s); sub(/\.$/, "", key)
  if (!(key in spelling)) spelling[key] = s
  return spelling[key]
}

NR == 1 { sub(/^\357\273\277/, "") }
sep == "" { sep = header($0, ",") ? "," : header($0, ";") ? ";" : header($0, "\t") ? "\t" : "" }
sep != "" && !started { started = 1; if (/\r./) fail("save the file with LF or CRLF line ends"); next }
started {
  for (row = $0; (n = cells(row, sep)) && unclosed; row = row " " more)
    if (++joined > 1000 || (getline more) <= 0) fail("a quote is never closed")
  joined = 0; key = ""
  for (i = 1; i <= n; i++) if (cell[i] != "") { key = key i ":" tolower(cell[i]) "\t"; last = i }
  if (key == "") next
  if (last > width || n < at["amount"] - 1) fail("expected " width " values, found " n)
  if (cell[at["orderid"]] == "") fail("this row has no order_id")
  if (seen[key]++) { repeated++; next }
  rows++
  print cell[at["orderid"]] "\t" month(cell[at["date"]]) "\t" label("region", cell[at["region"]]) "\t" \
    label("product", cell[at["product"]]) "\t" amount(cell[at["amount"]])
}
END {
  if (failed) exit 1
  if (!started) fail("found no UTF-8 header with one each of order_id, date, region, product and amount")
  if (!rows) fail("the file has no orders")
  printf "Orders kept: %d. Repeated rows dropped: %d.\n", rows, repeated > "/dev/stderr"
}
