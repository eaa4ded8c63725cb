# Revenue and orders by region.
BEGIN { FS = "\t" }

$5 == "N/A" { print "order " $1 " has no amount" > "/dev/stderr"; exit 1 }

{
  revenue[$3] += $5
  orders[$3]++
}

END {
  for (region in revenue)
    printf "%.2f\t%d\t%s\n", revenue[region], orders[region], region
}
