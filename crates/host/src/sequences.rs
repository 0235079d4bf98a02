//! Machine-code sequences that both compilers emit.
