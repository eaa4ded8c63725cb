# Revenue and orders by product.
BEGIN { FS = "\t" }
$5 != "N/A" { revenue[$4] += $5; orders[$4]++ }
END { for (name in revenue) printf "%.2f\t%d\t%s\n", revenue[name], orders[name], name }
