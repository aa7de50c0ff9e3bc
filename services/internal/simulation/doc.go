// Package simulation runs the real services against an in-memory bus, Kubernetes,
// data system, nodes and games, one move at a time, and checks the safety rules at every write.
//
// A scenario is a script of users' requests and of faults. Between its lines a
// seeded scheduler picks who moves next, and time is that of [testing/synctest],
// so the same script always runs the same way.
//
// A service joins with an entry in [options]. What it talks to is an [actor],
// what users ask of it is in [commands], and what it promises is in [rules].
package simulation
