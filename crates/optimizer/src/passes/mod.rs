//! The table of passes over the graph.
