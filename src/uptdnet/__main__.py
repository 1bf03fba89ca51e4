from uptdnet.cli import main

main()
