//! Four sandboxes that hand a batch along. One that crashes is restarted, and only that batch is lost.

use std::time::Duration;

use packets::Batch;
use stages_sandbox::runtime::exchange::{Exchange, Object};
use stages_sandbox::{Context, Limits, Result, Sandbox};

type Function = fn(&mut Context, u64) -> Result<u64>;

const FUNCTIONS: [(&str, Function); 4] = [
    ("ttl", Context::ttl),
    ("nat", Context::nat),
    ("firewall", Context::firewall),
    ("balance", Context::balance),
];
const QUOTA: usize = 4 << 20;

pub struct Stages {
    exchange: Exchange,
    sandboxes: Vec<Sandbox>,
}

impl Stages {
    pub fn new(exchange: Exchange) -> Result<Self> {
        let start = |_| {
            let mut sandbox = Sandbox::with_limits(Limits::new().deadline(Duration::from_secs(5)))?;
            exchange.admit(&mut sandbox, QUOTA).map(|()| sandbox)
        };
        let sandboxes = FUNCTIONS.iter().map(start).collect::<Result<_>>()?;
        Ok(Self { exchange, sandboxes })
    }

    /// `None` if a stage has failed.
    pub fn process(&mut self, mut batch: Object<Batch>) -> Result<Option<Object<Batch>>> {
        for (sandbox, (name, function)) in self.sandboxes.iter_mut().zip(FUNCTIONS) {
            let handle = self.exchange.give(batch, sandbox)?;
            match function(sandbox, handle).and_then(|handle| self.exchange.take(sandbox, handle)) {
                Ok(processed) => batch = processed,
                Err(error) => {
                    eprintln!("restarting {name}: {error}");
                    sandbox.reset()?;
                    self.exchange.admit(sandbox, QUOTA)?;
                    return Ok(None);
                }
            }
        }
        Ok(Some(batch))
    }
}
