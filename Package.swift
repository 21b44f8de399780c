// swift-tools-version: 6.2
import PackageDescription

// A module may import only those declared above it.
let package = Package(
    name: "dyad",
    products: [
        .executable(name: "dyad", targets: ["dyad"]),
        .executable(name: "dyad-relay", targets: ["dyad-relay"]),
        .library(name: "DyadKit", targets: ["DyadKit"]),
        .library(name: "Noise", targets: ["Noise"]),
    ],
    targets: [
        .target(
            name: "CSystem",
            linkerSettings: [.linkedLibrary("sodium"), .linkedLibrary("ssl"), .linkedLibrary("crypto")]),
        .target(name: "Basics", dependencies: ["CSystem"]),
        .target(name: "Primitives", dependencies: ["CSystem", "Basics"]),
        .target(name: "Noise", dependencies: ["Basics", "Primitives"]),
        .target(name: "Ratchet", dependencies: ["Basics", "Primitives"]),
        .target(name: "Wire", dependencies: ["Basics", "Primitives"]),
        .target(name: "Conversation", dependencies: ["Basics", "Primitives", "Noise", "Ratchet", "Wire"]),
        .target(name: "Vault", dependencies: ["CSystem", "Basics", "Primitives", "Wire"]),
        .target(name: "Safe", dependencies: ["Basics", "Primitives"]),
        .target(name: "Net", dependencies: ["CSystem", "Basics"]),
        .target(name: "Control", dependencies: ["CSystem", "Basics"]),
        .target(
            name: "Daemon",
            dependencies: [
                "CSystem", "Basics", "Primitives", "Wire", "Conversation", "Vault", "Safe", "Net", "Control",
            ]),
        .target(name: "DyadKit", dependencies: ["CSystem", "Basics", "Vault", "Control"]),
        .target(name: "Reference", dependencies: ["Basics"]),
        .executableTarget(
            name: "dyad",
            dependencies: [
                "CSystem", "Basics", "Primitives", "Wire", "Conversation", "Vault", "Net", "Control", "Daemon",
                "Reference",
            ]),
        .executableTarget(name: "dyad-relay", dependencies: ["CSystem", "Basics", "Net", "Reference"], path: "Relay"),

        .target(
            name: "Simulation", dependencies: ["CSystem", "Basics", "Primitives", "Wire", "Conversation", "Safe"],
            path: "Tests/Simulation"),
        .executableTarget(name: "dyad-simulator", dependencies: ["Basics", "Simulation"], path: "Tests/Simulator"),
        .executableTarget(
            name: "dyad-ratchet-bench", dependencies: ["Basics", "Primitives", "Wire", "Conversation"],
            path: "Benchmarks/Ratchet"),
        .testTarget(name: "BasicsTests", dependencies: ["Basics", "Simulation"]),
        .testTarget(name: "PrimitivesTests", dependencies: ["Primitives", "Simulation"]),
        .testTarget(name: "NoiseTests", dependencies: ["Noise", "Simulation"]),
        .testTarget(name: "RatchetTests", dependencies: ["Ratchet", "Simulation"]),
        .testTarget(name: "WireTests", dependencies: ["Wire", "Simulation"]),
        .testTarget(name: "ConversationTests", dependencies: ["Conversation", "Simulation"]),
        .testTarget(name: "VaultTests", dependencies: ["Vault", "Simulation"]),
        .testTarget(name: "SafeTests", dependencies: ["Safe", "Simulation"]),
        .testTarget(name: "VectorTests", dependencies: ["Conversation", "Vault", "Safe", "Simulation"]),
        .testTarget(name: "ControlTests", dependencies: ["Control", "Simulation"]),
        .testTarget(name: "NetTests", dependencies: ["Net", "Simulation"]),
        .testTarget(name: "FuzzTests", dependencies: ["dyad", "dyad-relay", "Simulation"]),
        .testTarget(name: "RelayTests", dependencies: ["dyad-relay", "Net", "Simulation"]),
    ]
)
