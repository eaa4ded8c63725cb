# Revenue and orders by month.
BEGIN { FS = "\t" }
$5 != "N/A" { revenue[$2] += $5; orders[$2]++ }
END { for (month in revenue) printf "%.2f\t%d\t%s\n", revenue[month], orders[month], month }
