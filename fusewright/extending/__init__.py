"""What is behind plug-ins. Their authors import `fusewright.plugin`, and nothing from here."""
