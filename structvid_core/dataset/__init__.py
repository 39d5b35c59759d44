"""From a folder of videos to training data: the Multi-HumanVid pipeline. docs/datasets.md has the format."""
