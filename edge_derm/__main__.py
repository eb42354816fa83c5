from edge_derm.cli.app import main

main()
