from quantrepro.commands import main

main()
