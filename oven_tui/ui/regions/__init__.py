"""The parts of the screen. Each follows the app by itself and brings its own keys."""
