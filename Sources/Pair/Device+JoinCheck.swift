import Basics

extension Device {
    /// Makes those checks of `join` that need no pairing code, since fetching one by a short code uses that up.
    /// Returns the name as it would be stored.
    package func checkJoin(_ name: String, requireHybrid: Bool) throws(DeviceError) -> String {
        if requireHybrid, !canRunHybrid { throw .hybridUnavailable }
        // A new join takes the place of an unfinished one.
        if let earlier = contactID(named: name).flatMap(contact), earlier.pending != nil { return earlier.name }
        if let earlier = joins.first(where: { $0.name.lowercased() == Self.key(for: name) }) { return earlier.name }
        guard peers.count < Limits.contacts, joins.count < Limits.pairingCodes else { throw .noRoomToPair }
        return try freeName(name)
    }

    package var canRunHybrid: Bool { context.suites.contains(.hybrid) }
}
