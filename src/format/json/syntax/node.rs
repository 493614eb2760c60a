//! Look-ups in a value that has been checked already. Each one scans, so they are for what is seldom read.

use super::cursor::Cursor;

/// A value's text. The default stands for an absent value, in which nothing is found.
#[derive(Clone, Copy, Default)]
pub struct Node<'a>(pub &'a [u8]);

impl<'a> Node<'a> {
    /// An object's member.
    pub fn get(self, name: &str) -> Node<'a> {
        let mut scratch = Vec::new();
        let mut members = self.children(b'{', b'}', |cursor| {
            let is_wanted = cursor.key().ok()?.text(&mut scratch) == name.as_bytes();
            Some((is_wanted, Node(cursor.value().ok()?)))
        });
        members.find(|(is_wanted, _)| *is_wanted).map(|(_, value)| value).unwrap_or_default()
    }

    /// An array's elements.
    pub fn elements(self) -> impl Iterator<Item = Node<'a>> {
        self.children(b'[', b']', |cursor| cursor.value().ok().map(Node))
    }

    /// A string's value.
    pub fn text<'s>(self, scratch: &'s mut Vec<u8>) -> Option<&'s [u8]>
    where
        'a: 's,
    {
        let mut cursor = Cursor::new(self.0);
        (cursor.peek() == b'"').then(|| cursor.string().ok())?.map(|quoted| quoted.text(scratch))
    }

    /// An integer, quoted or not.
    pub fn integer(self) -> Option<i32> {
        str::from_utf8(self.0).ok()?.trim_matches('"').parse().ok()
    }

    fn children<T>(
        self,
        open: u8,
        close: u8,
        mut read: impl FnMut(&mut Cursor<'a>) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        let mut cursor = Cursor::new(self.0);
        let is_open = cursor.peek() == open && cursor.open().is_ok();
        (0..).map_while(move |index| {
            (is_open && cursor.next_item(close, index == 0).ok()?).then(|| read(&mut cursor))?
        })
    }
}
