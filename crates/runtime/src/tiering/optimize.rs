//! Running the optimizer.

use dewar_host::{CompiledCode, Host};
use dewar_optimizer::{Options, Request};

use crate::code::report;
use crate::failure;

pub(super) fn run_optimizer(host: &dyn Host, request: &Request, options: &Options) -> Result<CompiledCode, String> {
    report::OPTIMIZER_TIMES.measure(|| {
        let outcome = failure::catch_panic(|| dewar_optimizer::compile(host, request, options));
        let code = outcome
            .ok_or_else(|| "the optimizer panicked".to_string())
            .and_then(|result| result.map_err(|bailout| bailout.reason));
        let (input, output) = code.as_ref().map_or((0, 0), |code| (code.bytecode_bytes as usize, code.bytes.len()));
        (code, input, output)
    })
}
