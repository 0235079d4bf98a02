//! Writes class files. It checks nothing, so tests can write broken ones too.
//!
//! ```
//! use dewar_classfile::builder::{ClassBuilder, CodeBuilder};
//! use dewar_classfile::{AccessFlags, ClassFile, ParseOptions, opcodes::*};
//!
//! let mut class = ClassBuilder::new("Example");
//! let [high, low] = class.method_ref("java/lang/Math", "abs", "(I)I").to_be_bytes();
//! let code = CodeBuilder::new(1, 1, &[ILOAD_0, INVOKESTATIC, high, low, IRETURN]);
//! class.method(AccessFlags::STATIC, "magnitude", "(I)I").code(code);
//! let bytes = class.build();
//! assert_eq!(ClassFile::parse(&bytes, ParseOptions::default()).unwrap().methods().len(), 1);
//! ```

use std::collections::HashMap;

use crate::constants::tag;
use crate::{AccessFlags, Constant, MAX_MAJOR_VERSION, mutf8};

/// The big-endian bytes of `items`, which is what most attributes are made of.
pub fn items(items: &[u16]) -> Vec<u8> {
    items.iter().flat_map(|item| item.to_be_bytes()).collect()
}

fn counted(entries: &[Vec<u8>]) -> Vec<u8> {
    [items(&[entries.len() as u16]), entries.concat()].concat()
}

fn block(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

type NamedAttributes = Vec<(String, Vec<u8>)>;

/// A public class of the newest version that extends `Object`, until told otherwise.
#[derive(Clone, Debug)]
pub struct ClassBuilder {
    version: (u16, u16),
    flags: AccessFlags,
    this_class: u16,
    super_class: u16,
    interfaces: Vec<Vec<u8>>,
    pool: Vec<u8>,
    next_constant: u16,
    known_constants: HashMap<Vec<u8>, u16>,
    fields: Vec<MemberBuilder>,
    methods: Vec<MemberBuilder>,
    bootstrap_methods: Vec<Vec<u8>>,
    attributes: NamedAttributes,
}

impl ClassBuilder {
    pub fn new(name: &str) -> Self {
        let mut class = ClassBuilder {
            version: (MAX_MAJOR_VERSION, 0),
            flags: AccessFlags::PUBLIC | AccessFlags::SUPER,
            this_class: 0,
            super_class: 0,
            interfaces: Vec::new(),
            pool: Vec::new(),
            next_constant: 1,
            known_constants: HashMap::new(),
            fields: Vec::new(),
            methods: Vec::new(),
            bootstrap_methods: Vec::new(),
            attributes: Vec::new(),
        };
        class.this_class = class.class(name);
        class.extends(Some("java/lang/Object"));
        class
    }

    pub fn version(&mut self, major: u16, minor: u16) -> &mut Self {
        self.version = (major, minor);
        self
    }

    pub fn flags(&mut self, flags: AccessFlags) -> &mut Self {
        self.flags = flags;
        self
    }

    pub fn extends(&mut self, name: Option<&str>) -> &mut Self {
        self.super_class = name.map_or(0, |name| self.class(name));
        self
    }

    pub fn implements(&mut self, name: &str) -> &mut Self {
        let index = self.class(name);
        self.interfaces.push(items(&[index]));
        self
    }

    pub fn attribute(&mut self, name: &str, body: &[u8]) -> &mut Self {
        self.attributes.push((name.into(), body.into()));
        self
    }

    pub fn field(&mut self, flags: AccessFlags, name: &str, descriptor: &str) -> &mut MemberBuilder {
        let field = self.member(flags, name, descriptor);
        self.fields.push_mut(field)
    }

    pub fn method(&mut self, flags: AccessFlags, name: &str, descriptor: &str) -> &mut MemberBuilder {
        let method = self.member(flags, name, descriptor);
        self.methods.push_mut(method)
    }

    fn member(&mut self, flags: AccessFlags, name: &str, descriptor: &str) -> MemberBuilder {
        let header = [flags.bits(), self.utf8(name), self.utf8(descriptor)];
        MemberBuilder { header, code: None, attributes: Vec::new() }
    }

    /// The index of `constant`, which is added unless the pool has it.
    pub fn constant(&mut self, constant: Constant<'_>) -> u16 {
        let (tag, body) = match constant {
            Constant::Unused => return 0,
            Constant::Utf8(text) => (tag::UTF8, [&items(&[text.len() as u16]), text].concat()),
            Constant::Integer(value) => (tag::INTEGER, value.to_be_bytes().into()),
            Constant::Float(value) => (tag::FLOAT, value.to_be_bytes().into()),
            Constant::Long(value) => (tag::LONG, value.to_be_bytes().into()),
            Constant::Double(value) => (tag::DOUBLE, value.to_be_bytes().into()),
            Constant::Class(name) => (tag::CLASS, items(&[name])),
            Constant::String(text) => (tag::STRING, items(&[text])),
            Constant::Fieldref { class, name_and_type } => (tag::FIELDREF, items(&[class, name_and_type])),
            Constant::Methodref { class, name_and_type } => (tag::METHODREF, items(&[class, name_and_type])),
            Constant::InterfaceMethodref { class, name_and_type } => {
                (tag::INTERFACE_METHODREF, items(&[class, name_and_type]))
            }
            Constant::NameAndType { name, descriptor } => (tag::NAME_AND_TYPE, items(&[name, descriptor])),
            Constant::MethodHandle { kind, reference } => {
                (tag::METHOD_HANDLE, [vec![kind], items(&[reference])].concat())
            }
            Constant::MethodType(descriptor) => (tag::METHOD_TYPE, items(&[descriptor])),
            Constant::Dynamic { bootstrap, name_and_type } => (tag::DYNAMIC, items(&[bootstrap, name_and_type])),
            Constant::InvokeDynamic { bootstrap, name_and_type } => {
                (tag::INVOKE_DYNAMIC, items(&[bootstrap, name_and_type]))
            }
            Constant::Module(name) => (tag::MODULE, items(&[name])),
            Constant::Package(name) => (tag::PACKAGE, items(&[name])),
        };
        *self.known_constants.entry([vec![tag], body].concat()).or_insert_with_key(|entry| {
            let index = self.next_constant;
            self.pool.extend(entry);
            self.next_constant += if matches!(tag, tag::LONG | tag::DOUBLE) { 2 } else { 1 };
            index
        })
    }

    pub fn utf8(&mut self, text: &str) -> u16 {
        self.constant(Constant::Utf8(&mutf8::from_str(text)))
    }

    pub fn class(&mut self, name: &str) -> u16 {
        let name = self.utf8(name);
        self.constant(Constant::Class(name))
    }

    pub fn string(&mut self, text: &str) -> u16 {
        let text = self.utf8(text);
        self.constant(Constant::String(text))
    }

    pub fn name_and_type(&mut self, name: &str, descriptor: &str) -> u16 {
        let (name, descriptor) = (self.utf8(name), self.utf8(descriptor));
        self.constant(Constant::NameAndType { name, descriptor })
    }

    pub fn field_ref(&mut self, class: &str, name: &str, descriptor: &str) -> u16 {
        let (class, name_and_type) = (self.class(class), self.name_and_type(name, descriptor));
        self.constant(Constant::Fieldref { class, name_and_type })
    }

    pub fn method_ref(&mut self, class: &str, name: &str, descriptor: &str) -> u16 {
        let (class, name_and_type) = (self.class(class), self.name_and_type(name, descriptor));
        self.constant(Constant::Methodref { class, name_and_type })
    }

    pub fn interface_method_ref(&mut self, class: &str, name: &str, descriptor: &str) -> u16 {
        let (class, name_and_type) = (self.class(class), self.name_and_type(name, descriptor));
        self.constant(Constant::InterfaceMethodref { class, name_and_type })
    }

    /// An `InvokeDynamic` constant if `descriptor` is a method's, or else a `Dynamic` one.
    pub fn dynamic_ref(&mut self, bootstrap: u16, name: &str, descriptor: &str) -> u16 {
        let name_and_type = self.name_and_type(name, descriptor);
        self.constant(if descriptor.starts_with('(') {
            Constant::InvokeDynamic { bootstrap, name_and_type }
        } else {
            Constant::Dynamic { bootstrap, name_and_type }
        })
    }

    /// Adds an entry to the `BootstrapMethods` attribute and gives its position.
    pub fn bootstrap_method(&mut self, handle: u16, arguments: &[u16]) -> u16 {
        self.bootstrap_methods.push([items(&[handle, arguments.len() as u16]), items(arguments)].concat());
        self.bootstrap_methods.len() as u16 - 1
    }

    pub fn build(&self) -> Vec<u8> {
        // Attribute names join a copy of the pool, so that building leaves `self` as it was.
        let mut class = self.clone();
        let fields: Vec<_> = self.fields.iter().map(|field| class.encode_member(field)).collect();
        let methods: Vec<_> = self.methods.iter().map(|method| class.encode_member(method)).collect();
        let bootstrap_methods = (!self.bootstrap_methods.is_empty()).then(|| counted(&self.bootstrap_methods));
        let attributes = class.encode_attributes("BootstrapMethods", bootstrap_methods, &self.attributes);
        [
            items(&[0xcafe, 0xbabe, self.version.1, self.version.0, class.next_constant]),
            class.pool,
            items(&[self.flags.bits(), self.this_class, self.super_class]),
            counted(&self.interfaces),
            counted(&fields),
            counted(&methods),
            attributes,
        ]
        .concat()
    }

    fn encode_member(&mut self, member: &MemberBuilder) -> Vec<u8> {
        let code = member.code.as_ref().map(|code| {
            let frames = (!code.frames.is_empty()).then(|| counted(&code.frames));
            let attributes = self.encode_attributes("StackMapTable", frames, &code.attributes);
            [items(&code.limits), block(&code.bytecode), counted(&code.handlers), attributes].concat()
        });
        [items(&member.header), self.encode_attributes("Code", code, &member.attributes)].concat()
    }

    /// A table of the attribute `name`, if it has a `body`, and the `others`.
    fn encode_attributes(&mut self, name: &str, body: Option<Vec<u8>>, others: &NamedAttributes) -> Vec<u8> {
        let all = body.iter().map(|body| (name, body)).chain(others.iter().map(|(name, body)| (&**name, body)));
        counted(&all.map(|(name, body)| [items(&[self.utf8(name)]), block(body)].concat()).collect::<Vec<_>>())
    }
}

#[derive(Clone, Debug)]
pub struct MemberBuilder {
    header: [u16; 3],
    code: Option<CodeBuilder>,
    attributes: NamedAttributes,
}

impl MemberBuilder {
    pub fn code(&mut self, code: CodeBuilder) -> &mut Self {
        self.code = Some(code);
        self
    }

    pub fn attribute(&mut self, name: &str, body: &[u8]) -> &mut Self {
        self.attributes.push((name.into(), body.into()));
        self
    }
}

/// A type in a stack map frame. `Long` and `Double` stand for both of their slots.
#[derive(Clone, Copy, Debug)]
pub enum FrameType {
    Top,
    Int,
    Float,
    Double,
    Long,
    Null,
    UninitializedThis,
    /// The index of a `Class` constant.
    Object(u16),
    /// The position of a `new` instruction.
    Uninitialized(u16),
}

impl FrameType {
    fn encode(&self) -> Vec<u8> {
        match *self {
            FrameType::Top => vec![0],
            FrameType::Int => vec![1],
            FrameType::Float => vec![2],
            FrameType::Double => vec![3],
            FrameType::Long => vec![4],
            FrameType::Null => vec![5],
            FrameType::UninitializedThis => vec![6],
            FrameType::Object(class) => [vec![7], items(&[class])].concat(),
            FrameType::Uninitialized(bci) => [vec![8], items(&[bci])].concat(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct CodeBuilder {
    limits: [u16; 2],
    bytecode: Vec<u8>,
    handlers: Vec<Vec<u8>>,
    frames: Vec<Vec<u8>>,
    after_last_frame: u16,
    attributes: NamedAttributes,
}

impl CodeBuilder {
    pub fn new(max_stack: u16, max_locals: u16, bytecode: &[u8]) -> Self {
        CodeBuilder {
            limits: [max_stack, max_locals],
            bytecode: bytecode.into(),
            handlers: Vec::new(),
            frames: Vec::new(),
            after_last_frame: 0,
            attributes: Vec::new(),
        }
    }

    /// Covers `start..end`. A `catch_type` of zero catches everything.
    pub fn handler(mut self, start: u16, end: u16, handler: u16, catch_type: u16) -> Self {
        self.handlers.push(items(&[start, end, handler, catch_type]));
        self
    }

    /// Adds a stack map frame, which must come after those already added.
    pub fn frame(mut self, bci: u16, locals: &[FrameType], stack: &[FrameType]) -> Self {
        let encode = |types: &[FrameType]| counted(&types.iter().map(FrameType::encode).collect::<Vec<_>>());
        self.frames.push([vec![255], items(&[bci - self.after_last_frame]), encode(locals), encode(stack)].concat());
        self.after_last_frame = bci + 1;
        self
    }

    pub fn attribute(mut self, name: &str, body: &[u8]) -> Self {
        self.attributes.push((name.into(), body.into()));
        self
    }
}
