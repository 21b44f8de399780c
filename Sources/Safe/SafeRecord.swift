import Basics

/// The records that the two sides of a safe exchange.
package enum SafeRecord {
    package static let kinds: ClosedRange<UInt8> = 16...47
}
