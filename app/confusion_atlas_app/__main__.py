from confusion_atlas_app.cli import main

main()
