//! An input that is the rows of an image. With a negative stride, the caller's pointer is to the row
//! that lies last in memory.

use wasmify_runtime::__private::drop_in::Operator::{self, *};

use super::model::{HostExpr, ShimChecker};
use super::site::Site;
use crate::contract::checker::Checked;
use crate::contract::expression::Expr::{Binary, Number};
use crate::recipe::Annotation;

pub struct Rows {
    count: HostExpr,
    stride: HostExpr,
}

impl ShimChecker<'_> {
    pub(super) fn rows(&self, note: &Annotation, site: &Site) -> Checked<Option<Rows>> {
        let count = self.optional_expression("count", note.count.as_ref(), site.before())?;
        match (count, self.optional_expression("stride", note.stride.as_ref(), site.before())?) {
            (Some(count), Some(stride)) => Ok(Some(Rows { count, stride })),
            (None, None) => Ok(None),
            _ => Err("rows need both a `count` and a `stride`".to_owned()),
        }
    }
}

impl Rows {
    /// The elements from the lowest row's start to the highest row's end, where each has `len`.
    pub fn span(&self, len: HostExpr) -> HostExpr {
        let distance = join(self.distance(), Add, join(Number(2), Multiply, self.before()));
        join(self.has_any(), Multiply, join(distance, Add, len))
    }

    /// The elements that lie before the caller's pointer.
    pub fn before(&self) -> HostExpr {
        let is_upwards = join(self.stride.clone(), Less, Number(0));
        let back = join(Number(0), Subtract, self.distance());
        join(join(self.has_any(), Multiply, is_upwards), Multiply, back)
    }

    /// The condition `other`, and that rows of `len` elements do not overlap. Libraries refuse such
    /// a stride without reading, and the caller's array is then likely to be shorter than the span.
    pub fn require_apart(&self, len: HostExpr, other: Option<HostExpr>) -> HostExpr {
        let back = join(Number(0), Subtract, self.stride.clone());
        let [down, up] =
            [self.stride.clone(), back].map(|it| join(it, GreaterOrEqual, len.clone()));
        other.into_iter().fold(join(down, Or, up), |apart, other| join(other, And, apart))
    }

    /// From the first row to the last.
    fn distance(&self) -> HostExpr {
        join(self.stride.clone(), Multiply, join(self.count.clone(), Subtract, Number(1)))
    }

    fn has_any(&self) -> HostExpr {
        join(self.count.clone(), Greater, Number(0))
    }
}

fn join(left: HostExpr, operator: Operator, right: HostExpr) -> HostExpr {
    Binary(Box::new(left), operator, Box::new(right))
}
