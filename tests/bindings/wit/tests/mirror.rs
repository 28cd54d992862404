//! A world with one interface on both sides, and with no `Host`.

use std::sync::Arc;

use mirror_sandbox::makers::Maker;
use mirror_sandbox::{Result, Sandbox, cells_, world};

#[derive(Debug)]
struct Fixed(u32);

impl cells_::Cell for Fixed {
    fn get(&self) -> Result<u32> {
        Ok(self.0)
    }
}

impl world::Token for Fixed {
    fn into_(&self) -> Result<u32> {
        Ok(self.0)
    }
}

#[test]
fn each_side_has_its_own_resource() -> Result<()> {
    let mut mirror = Sandbox::new()?;
    let cell: Arc<dyn cells_::Cell> = Arc::new(Fixed(4));
    assert_eq!(mirror.read(&cell, Arc::new(Fixed(2)))?, 42);

    assert_eq!(Maker::new(&mut mirror, 0)?.unwrap_err(), "no step");
    let maker = Maker::new(&mut mirror, 3)?.unwrap();
    let first = maker.make(&mut mirror, None)?;
    assert_eq!(maker.make(&mut mirror, Some(&first))?.get(&mut mirror)?, 6);
    Ok(())
}
