from darija_bench.cli import main

main()
