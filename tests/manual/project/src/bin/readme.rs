// MANUAL README.md rust 1
