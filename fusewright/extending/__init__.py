"""Finding and loading plug-ins. Their authors import `fusewright.plugin`, and nothing from here."""
