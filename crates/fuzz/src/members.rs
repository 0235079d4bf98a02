//! Leaves out the members of a program that nothing uses, which are most of what a grammar derives.

/// A piece of a program's text.
pub struct Member {
    /// What the text of its users holds, or `None` if it always stays.
    pub mention: Option<String>,
    pub text: String,
}

/// The texts of the members that stay, in order.
pub fn used(mut members: Vec<Member>) -> impl Iterator<Item = String> {
    let is_unused = |member: &Member, all: &[Member]| {
        let mut others = all.iter().filter(|&other| !std::ptr::eq(other, member));
        member.mention.as_ref().is_some_and(|mention| !others.any(|other| other.text.contains(mention)))
    };
    while let Some(index) = members.iter().position(|member| is_unused(member, &members)) {
        members.remove(index);
    }
    members.into_iter().map(|member| member.text)
}
