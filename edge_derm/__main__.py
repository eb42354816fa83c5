from edge_derm.cli.app import app

app()
