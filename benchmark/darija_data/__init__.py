"""What is measured: tasks, source corpora, Arabic text, attacks and the frozen release."""
