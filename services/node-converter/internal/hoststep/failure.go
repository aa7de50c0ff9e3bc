package hoststep

import (
	"errors"
	"fmt"

	"github.com/handover-dev/handover/services/node-converter/internal/hostwork"
)

// A failure is why an order was refused or rolled back, as its report will say.
type failure struct {
	Reason  hostwork.Reason `json:"reason"`
	Message string          `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func fail(reason hostwork.Reason, format string, args ...any) error {
	return &failure{reason, fmt.Sprintf(format, args...)}
}

func failureOf(err error) *failure {
	if known, ok := errors.AsType[*failure](err); ok {
		return &failure{known.Reason, err.Error()}
	}
	return &failure{hostwork.HostError, err.Error()}
}
