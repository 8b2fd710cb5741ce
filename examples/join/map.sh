# Tags each row with its table, so that a city sorts before its users.
case $map_input_file in
    *cities*) iconv -f GB18030 -t UTF-8 | sed 's/\t/\t0\t/' ;;
    *) sed 's/\t/\t1\t/' ;;
esac
