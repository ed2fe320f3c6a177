//go:build !linux

package agent

import (
	"errors"

	"github.com/spotchaos/spotchaos/internal/drill/helper"
)

func newOutage(helper.Task) (action, error) { return nil, errors.New("it does not run Linux") }
