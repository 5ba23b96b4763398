from tagmend.cli import main

main()
