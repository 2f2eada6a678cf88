"""The one browser layer. Chromium draws; every byte it loads comes through a Session."""
