from xpcv.cli import main

main()
