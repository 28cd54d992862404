use exports::test::mirror::{cells, makers};

wit_bindgen::generate!();

struct Mirror;
export!(Mirror);

struct Number(u32);

impl Guest for Mirror {
    fn read(cell: &Cell, token: Token) -> u32 {
        cell.get() * 10 + Token::into(&token)
    }
}

impl cells::Guest for Mirror {
    type Cell = Number;
}

impl cells::GuestCell for Number {
    fn get(&self) -> u32 {
        self.0
    }
}

impl makers::Guest for Mirror {
    type Maker = Number;
}

impl makers::GuestMaker for Number {
    fn new(step: u32) -> Result<Self, String> {
        if step == 0 { Err("no step".into()) } else { Ok(Self(step)) }
    }

    fn make(&self, base: Option<cells::CellBorrow<'_>>) -> cells::Cell {
        cells::Cell::new(Self(self.0 + base.map_or(0, |base| base.get::<Self>().0)))
    }
}
