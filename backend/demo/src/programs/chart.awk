# Draws rows of revenue, orders and month as an SVG bar chart.
function text(x, y, style, words) { printf "<text x='%d' y='%d' %s>%s</text>\n", x, y, style, words }

BEGIN { FS = "\t"; top = 1 }
{ revenue[NR] = $1; month[NR] = $3; if ($1 > top) top = $1 + 0 }

END {
  width = 48 + 58 * (NR < 4 ? 4 : NR)
  printf "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='340' viewBox='0 0 %d 340'", width, width
  print " font-family='system-ui, sans-serif' font-size='11' text-anchor='middle'>"
  print "<rect width='100%' height='100%' rx='10' fill='#fff'/>"
  text(28, 36, "font-size='16' font-weight='600' text-anchor='start' fill='#111827'", "Revenue by month")
  for (i = 1; i <= NR; i++) {
    x = 58 * i - 5
    height = revenue[i] > 0 ? int(220 * revenue[i] / top) : 0
    colour = revenue[i] == top ? "#7c3aed" : "#0e7490"
    printf "<rect x='%d' y='%d' width='42' height='%d' rx='4' fill='%s'/>\n", x - 21, 300 - height, height, colour
    text(x, 293 - height, "fill='#111827'", top < 1000 ? sprintf("%.0f", revenue[i]) : sprintf("%.1fk", revenue[i] / 1000))
    text(x, 319, "fill='#4b5563'", month[i])
  }
  print "</svg>"
}
