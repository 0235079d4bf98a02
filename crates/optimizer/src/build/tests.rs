//! Golden tests of graph building.
