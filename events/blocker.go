package events

// Rule names one of Handover's safety rules.
type Rule string

// The safety rules.
const (
	// ProvenEmpty: a member is removed only on fresh evidence that it holds nothing and the rest is fully replicated.
	ProvenEmpty Rule = "ProvenEmpty"
	// KeepReplication: no step lowers a partition's copies below its replication factor, or plans a size that cannot hold them.
	KeepReplication Rule = "KeepReplication"
	// LookBeforeDestroying: a destructive write rests on a live read, and fails if the object has changed since.
	LookBeforeDestroying Rule = "LookBeforeDestroying"
	// OneAtATime: one operation changes a data system or a node at a time.
	OneAtATime Rule = "OneAtATime"
	// OneBudget: every disruption, an operation's or an eviction, takes its permit from one ledger, for all its budgets or none.
	OneBudget Rule = "OneBudget"
	// OnlyOurs: Handover undoes only the marks that it made.
	OnlyOurs Rule = "OnlyOurs"
	// NoForeignClocks: one machine's time is never subtracted from another's.
	NoForeignClocks Rule = "NoForeignClocks"
	// NeverTwice: a game server's seat is given once, and is durable before the reply.
	NeverTwice Rule = "NeverTwice"
	// SessionsFinish: no shrink, update, eviction or Fleet deletion removes an Allocated or Reserved server.
	SessionsFinish Rule = "SessionsFinish"
	// ComeBackOrRollBack: a node that does not come back from a change restores itself, with no API server and no NATS.
	ComeBackOrRollBack Rule = "ComeBackOrRollBack"
	// StayInNamespace: a driver reaches only the pods and Secrets of its own namespace and its listed peers.
	StayInNamespace Rule = "StayInNamespace"
	// NeverBlockOurselves: Handover's webhooks leave out its own namespace and kube-system, and it owns nothing that holds data.
	NeverBlockOurselves Rule = "NeverBlockOurselves"
)

// Blocker is why something waits, or was refused.
type Blocker struct {
	// Reason is a stable CamelCase word, for programs.
	Reason string `json:"reason"`
	// Rule is the safety rule that holds things up, if one does.
	Rule Rule `json:"rule,omitempty"`
	// Partition names the unit of data that it is about, if it is about one.
	Partition string `json:"partition,omitempty"`
	// Message names the cause.
	Message string `json:"message"`
	// Remedy names the way out.
	Remedy string `json:"remedy,omitempty"`
}

// String joins the cause, the rule and the way out.
func (b Blocker) String() string {
	text := b.Message
	if b.Rule != "" {
		text += " (rule " + string(b.Rule) + ")"
	}
	if b.Remedy != "" {
		text += "; " + b.Remedy
	}
	return text
}
