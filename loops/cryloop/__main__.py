from cryloop.cli import main

main()
