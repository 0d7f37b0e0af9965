from redismon.cli.main import main

main()
