//! Classes, threads, unwinding, deoptimization and tiering.
