package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	var total atomic.Int64
	tasks := make(chan func(), 100)
	var workers sync.WaitGroup
	for worker := 0; worker < 100; worker++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for task := range tasks {
				task()
			}
		}()
	}
	for item := 1; item <= size; item++ {
		item := int64(item)
		tasks <- func() { total.Add(item * 2) }
	}
	close(tasks)
	workers.Wait()
	fmt.Println(total.Load())
}
