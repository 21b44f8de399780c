import Basics
import CSystem
import Glibc

/// libavahi-client, loaded only when the local network is turned on.
struct AvahiLibrary {
    typealias Text = UnsafePointer<CChar>?
    typealias Context = UnsafeMutableRawPointer
    typealias Free = @convention(c) (OpaquePointer) -> Int32
    typealias OnGroup = @convention(c) (OpaquePointer, Int32, Context) -> Void
    typealias OnBrowse = @convention(c) (OpaquePointer, Int32, Int32, Int32, Text, Text, Text, Int32, Context) -> Void
    typealias OnResolve =
        @convention(c) (
            OpaquePointer, Int32, Int32, Int32, Text, Text, Text, Text, OpaquePointer?, UInt16, OpaquePointer?, Int32,
            Context
        ) -> Void

    enum BrowserEvent: Int32 {
        case new = 0
        case removed = 1
        case failure = 4
    }

    /// States of a client.
    static let (running, failure): (Int32, Int32) = (2, 100)
    /// The first of a group's two states of failure.
    static let collision: Int32 = 3
    /// Flags. A cookie would be the same in every announcement.
    static let (awaitingDaemon, multicastOnly, noText, noCookie): (Int32, Int32, Int32, Int32) = (2, 2, 4, 32)

    let newPoll: @convention(c) () -> OpaquePointer?
    let freePoll: @convention(c) (OpaquePointer) -> Void
    let interface: @convention(c) (OpaquePointer) -> UnsafeRawPointer
    let iterate: @convention(c) (OpaquePointer, Int32) -> Int32
    let newClient: @convention(c) (UnsafeRawPointer, Int32, Context?, Context?, Context?) -> OpaquePointer?
    let freeClient: @convention(c) (OpaquePointer) -> Void
    let state: @convention(c) (OpaquePointer) -> Int32
    let newGroup: @convention(c) (OpaquePointer?, OnGroup, Context) -> OpaquePointer?
    let addService:
        @convention(c) (OpaquePointer, Int32, Int32, Int32, Text, Text, Text, Text, UInt16, OpaquePointer?) -> Int32
    let commit, freeGroup, freeResolver: Free
    let newBrowser: @convention(c) (OpaquePointer, Int32, Int32, Text, Text, Int32, OnBrowse, Context) -> OpaquePointer?
    let newResolver:
        @convention(c) (OpaquePointer?, Int32, Int32, Text, Text, Text, Int32, Int32, OnResolve, Context) ->
            OpaquePointer?
    private let printAddress: @convention(c) (UnsafeMutablePointer<CChar>, Int, OpaquePointer) -> Text

    init() throws(Failure) {
        let missing = Failure.missing("Avahi's client library", package: "libavahi-client3")
        guard let library = dlopen("libavahi-client.so.3", RTLD_NOW) else { throw missing }
        func load<Function>(_ name: String) throws(Failure) -> Function {
            guard let symbol = dlsym(library, "avahi_" + name) else { throw missing }
            return unsafeBitCast(symbol, to: Function.self)
        }
        (newPoll, freePoll) = (try load("simple_poll_new"), try load("simple_poll_free"))
        (interface, iterate) = (try load("simple_poll_get"), try load("simple_poll_iterate"))
        (newClient, freeClient, state) = (try load("client_new"), try load("client_free"), try load("client_get_state"))
        (newGroup, addService) = (try load("entry_group_new"), try load("entry_group_add_service_strlst"))
        (commit, freeGroup) = (try load("entry_group_commit"), try load("entry_group_free"))
        (newResolver, freeResolver) = (try load("service_resolver_new"), try load("service_resolver_free"))
        (newBrowser, printAddress) = (try load("service_browser_new"), try load("address_snprint"))
    }

    /// Makes `iterate` return when the event descriptor is written to. The library's own wake-up can be lost in a race.
    func watch(_ bell: Int32, in poll: OpaquePointer) {
        typealias OnReady = @convention(c) (OpaquePointer, Int32, Int32, Context?) -> Void
        typealias NewWatch = @convention(c) (UnsafeRawPointer, Int32, Int32, OnReady, Context?) -> OpaquePointer?
        // struct AvahiPoll { void *userdata; AvahiWatch *(*watch_new)(...); ... }
        let table = interface(poll)
        let newWatch = table.load(fromByteOffset: MemoryLayout<Context>.size, as: NewWatch.self)
        _ = newWatch(
            table, bell, POLLIN,
            { _, bell, _, _ in
                var rings: eventfd_t = 0
                eventfd_read(bell, &rings)
            }, nil)
    }

    func text(of address: OpaquePointer) -> String {
        var text = [CChar](repeating: 0, count: 64)
        _ = printAddress(&text, text.count, address)
        return String(decoding: text.prefix { $0 != 0 }.map { UInt8(bitPattern: $0) }, as: UTF8.self)
    }
}
