from mcpeak.cli.main import main

main()
