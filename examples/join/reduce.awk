# Reads id, table and name, with each id's city first. Prints user and city.
BEGIN { FS = OFS = "\t" }
$2 == 0 { id = $1; city = $3; next }
{ print $3, ($1 == id ? city : "") }
