from planwave.ui.cli import main

main()
