//! The operators of a recipe's expressions, and what they mean.

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `||`
    Or,
    /// `&&`
    And,
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<=`
    LessOrEqual,
    /// `>=`
    GreaterOrEqual,
    /// `<`
    Less,
    /// `>`
    Greater,
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
}

impl Operator {
    /// Whether its right operand is evaluated only for some values of the left.
    #[inline(always)]
    pub(crate) fn is_logical(self) -> bool {
        matches!(self, Self::Or | Self::And)
    }

    /// The exact result, or `None` if that overflows or divides by zero. Division rounds towards
    /// zero, and a condition is 0 or 1.
    #[inline(always)]
    pub fn apply(self, left: i128, right: i128) -> Option<i128> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Or => Some((left != 0 || right != 0).into()),
            Self::And => Some((left != 0 && right != 0).into()),
            Self::Equal => Some((left == right).into()),
            Self::NotEqual => Some((left != right).into()),
            Self::LessOrEqual => Some((left <= right).into()),
            Self::GreaterOrEqual => Some((left >= right).into()),
            Self::Less => Some((left < right).into()),
            Self::Greater => Some((left > right).into()),
        }
    }
}
