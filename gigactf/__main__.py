from gigactf.cli import main

main()
