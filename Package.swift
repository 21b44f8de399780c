// swift-tools-version: 6.2
import PackageDescription

// A module may import only those declared above it.
let package = Package(
    name: "dyad",
    products: [
        .executable(name: "dyad-relay", targets: ["dyad-relay"])
    ],
    targets: [
        .target(
            name: "CSystem",
            linkerSettings: [.linkedLibrary("sodium"), .linkedLibrary("ssl"), .linkedLibrary("crypto")]),
        .target(name: "Basics", dependencies: ["CSystem"]),
        .target(name: "Net", dependencies: ["CSystem", "Basics"]),
        .executableTarget(name: "dyad-relay", dependencies: ["CSystem", "Basics", "Net"], path: "Relay"),

        .target(name: "Harness", dependencies: ["Basics"], path: "Tests/Harness"),
        .testTarget(name: "NetTests", dependencies: ["Net", "Harness"]),
        .testTarget(name: "RelayTests", dependencies: ["dyad-relay", "Net", "Harness"]),
    ]
)
