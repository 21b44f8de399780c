/// A first-in, first-out array. What is removed is released at once, which matters for expired messages.
@usableFromInline
package struct Deque<Element>: RandomAccessCollection, MutableCollection {
    @usableFromInline var slots: [Element?] = []
    @usableFromInline var head = 0

    @inlinable package init() {}
    @inlinable package init(_ elements: some Sequence<Element>) { slots = elements.map { $0 } }

    @inlinable package var startIndex: Int { 0 }
    @inlinable package var endIndex: Int { slots.count - head }

    @inlinable package var count: Int { endIndex }
    @inlinable package var isEmpty: Bool { head == slots.count }
    @inlinable package var first: Element? { isEmpty ? nil : slots[head] }

    @inlinable package subscript(index: Int) -> Element {
        get { slots[head + index]! }
        _modify { yield &slots[head + index]! }
    }

    @inlinable package mutating func append(_ element: Element) { slots.append(element) }

    @inlinable @discardableResult
    package mutating func popFirst() -> Element? {
        guard head < slots.count else { return nil }
        let element = slots[head].take()
        head += 1
        if head * 2 >= slots.count {
            slots = Array(slots[head...])
            head = 0
        }
        return element
    }
}
