from lgfr.cli import main

main()
