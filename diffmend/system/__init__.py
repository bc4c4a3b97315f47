"""What any package may need of the machine: diffmend's own files, locks, and the user's interpreter."""
