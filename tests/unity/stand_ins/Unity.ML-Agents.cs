// As much of ML-Agents 3.0 as the package calls, with its names, its shapes and the order of its calls.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Policies;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Unity.MLAgents
{
    public class Academy
    {
        public static bool IsInitialized, HasTrainer;
        public bool IsCommunicatorOn => HasTrainer;

        public static Academy Instance
        {
            get
            {
                IsInitialized = true;
                return new Academy();
            }
        }
    }

    public class DecisionRequester : MonoBehaviour { public int DecisionPeriod; }

    public class Agent : MonoBehaviour
    {
        public int MaxStep;
        public List<ISensor> Sensors;
        VectorSensor m_Vector;

        public virtual void CollectObservations(VectorSensor sensor) { }
        public virtual void Initialize() { }
        public virtual void OnEpisodeBegin() { }
        public virtual void OnActionReceived(ActionBuffers actions) { }
        public virtual void Heuristic(in ActionBuffers actionsOut) { }
        public void SetReward(float reward) { }
        public void EndEpisode() => Sensors.ForEach(each => each.Reset());

        /// <summary>When it is enabled, and whenever the Inspector checks its model.</summary>
        public List<ISensor> CollectSensors()
        {
            var brain = GetComponent<BehaviorParameters>().BrainParameters;
            var found = GetComponentsInChildren<SensorComponent>().SelectMany(each => each.CreateSensors());
            m_Vector = brain.VectorObservationSize > 0 ? new VectorSensor(brain.VectorObservationSize) : null;
            found = m_Vector == null ? found : found.Concat(StackingSensor.Around(m_Vector, brain.NumStackedVectorObservations));
            return Sensors = found.OrderBy(each => each.GetName(), StringComparer.InvariantCulture).ToList();
        }

        public List<float>[] Decide()
        {
            Sensors.ForEach(each => each.Update());
            CollectObservations(m_Vector);
            return Sensors.Select(ObservationWriter.Read).ToArray();
        }
    }
}

namespace Unity.MLAgents.Policies
{
    public enum BehaviorType { Default, HeuristicOnly, InferenceOnly }
    public enum ObservableAttributeOptions { Ignore, ExcludeInherited, ExamineAll }
    public class BrainParameters { public int VectorObservationSize = 1, NumStackedVectorObservations = 1; public ActionSpec ActionSpec; }

    public class BehaviorParameters : MonoBehaviour
    {
        public BrainParameters BrainParameters { get; } = new BrainParameters();
        public BehaviorType BehaviorType;
        public ObservableAttributeOptions ObservableAttributeHandling;
        public string BehaviorName = "My Behavior";
        public bool UseChildSensors = true, UseChildActuators = true;
    }
}

namespace Unity.MLAgents.Actuators
{
    public struct ActionSpec
    {
        public int NumContinuousActions;
        public int[] BranchSizes;
        public static ActionSpec MakeContinuous(int numActions) => new ActionSpec { NumContinuousActions = numActions };
    }

    public readonly struct ActionBuffers { public float[] ContinuousActions { get; } }
    public interface IActuator { ActionSpec ActionSpec { get; } string Name { get; } }
    public abstract class ActuatorComponent : MonoBehaviour
    {
        public abstract IActuator[] CreateActuators();
        public abstract ActionSpec ActionSpec { get; }
    }

    public class InputActuatorComponent : ActuatorComponent
    {
        public static int Devices;
        public int Buttons = 1;
        int[] m_InputAsset;
        ActionSpec m_ActionSpec;

        // Like Unity's, it remembers both its asset and the actions that it found there.
        public override ActionSpec ActionSpec
        {
            get
            {
                m_InputAsset ??= Enumerable.Repeat(2, Buttons).ToArray();
                m_ActionSpec.BranchSizes ??= m_InputAsset;
                return m_ActionSpec;
            }
        }

        public override IActuator[] CreateActuators()
        {
            Devices++;
            return new IActuator[0];
        }
    }
}

namespace Unity.MLAgents.Sensors
{
    public struct ObservationSpec { public int[] Shape; }
    public struct CompressionSpec { public bool IsPng; }

    public class ObservationWriter : List<float>
    {
        public static List<float> Read(ISensor sensor)
        {
            var writer = new ObservationWriter();
            sensor.Write(writer);
            return writer;
        }
    }

    public interface ISensor
    {
        string GetName();
        ObservationSpec GetObservationSpec();
        CompressionSpec GetCompressionSpec();
        byte[] GetCompressedObservation();
        int Write(ObservationWriter writer);
        void Update();
        void Reset();
    }

    public abstract class SensorComponent : MonoBehaviour { public abstract ISensor[] CreateSensors(); }

    /// <summary>It holds what it was given since its last update.</summary>
    public class PlainSensor : ISensor
    {
        protected readonly List<float> m_Values = new List<float>();
        readonly string m_Name;
        readonly int[] m_Shape;

        public PlainSensor(string name, params int[] shape) => (m_Name, m_Shape) = (name, shape);
        public string GetName() => m_Name;
        public ObservationSpec GetObservationSpec() => new ObservationSpec { Shape = m_Shape };
        public CompressionSpec GetCompressionSpec() => new CompressionSpec { IsPng = m_Shape.Length == 3 };
        public byte[] GetCompressedObservation() => new[] { (byte)m_Shape[0] };
        public virtual void Update() => m_Values.Clear();
        public virtual void Reset() => m_Values.Clear();

        public virtual int Write(ObservationWriter writer)
        {
            writer.AddRange(m_Values);
            return m_Values.Count;
        }
    }

    public class VectorSensor : PlainSensor
    {
        public VectorSensor(int observationSize, string name = null) : base(name ?? $"VectorSensor_size{observationSize}", observationSize) { }
        public void AddObservation(float observation) => m_Values.Add(observation);
        public void AddObservation(Vector3 observation) => m_Values.AddRange(new[] { observation.x, observation.y, observation.z });
    }

    public class StackingSensor : PlainSensor
    {
        readonly ISensor m_Frame;
        readonly List<List<float>> m_Frames;

        public StackingSensor(ISensor wrapped, int numStackedObservations) : base(
            $"StackingSensor_size{numStackedObservations}_{wrapped.GetName()}",
            wrapped.GetObservationSpec().Shape.Select((size, axis) => axis == 0 ? size * numStackedObservations : size).ToArray())
        {
            m_Frame = wrapped;
            m_Frames = Enumerable.Repeat(Blank, numStackedObservations).ToList();
        }

        List<float> Blank => new float[m_Frame.GetObservationSpec().Shape[0]].ToList();

        public static ISensor[] Around(ISensor frame, int stacks) => new[] { stacks > 1 ? new StackingSensor(frame, stacks) : frame };

        public override void Update()
        {
            m_Frame.Update();
            m_Frames.Add(Blank);
            m_Frames.RemoveAt(0);
        }

        public override void Reset() => m_Frames.ToList().ForEach(_ => Update());

        public override int Write(ObservationWriter writer)
        {
            m_Frames[m_Frames.Count - 1] = ObservationWriter.Read(m_Frame);
            writer.AddRange(m_Frames.SelectMany(frame => frame));
            return writer.Count;
        }
    }

    public class CameraSensorComponent : SensorComponent
    {
        public Camera Camera;
        public int Width = 84, Height = 84, ObservationStacks = 1;
        public override ISensor[] CreateSensors() => StackingSensor.Around(new PlainSensor("CameraSensor", 3, Height, Width), ObservationStacks);
    }

    public class GridSensorComponent : SensorComponent
    {
        public string[] DetectableTags;
        public override ISensor[] CreateSensors() => new ISensor[] { new PlainSensor("GridSensor-OneHot", DetectableTags.Length, 16, 16) };
    }

    public class RayPerceptionSensorComponentBase : SensorComponent
    {
        public string SensorName = "RayPerceptionSensor";
        public List<string> DetectableTags;
        public int RaysPerDirection = 3, ObservationStacks = 1;
        public float MaxRayDegrees = 70;
        public bool AlternatingRayOrder = true;

        public override ISensor[] CreateSensors() => StackingSensor.Around(
            new PlainSensor(SensorName, ((DetectableTags?.Count ?? 0) + 2) * (2 * RaysPerDirection + 1)), ObservationStacks);
    }
}

namespace Unity.MLAgents.Sensors.Reflection
{
    public class ObservableAttribute : Attribute
    {
        internal static List<ISensor> CreateObservableSensors(object o, bool excludeInherited) =>
            o.GetType().GetFields().Where(field => field.GetCustomAttribute<ObservableAttribute>() != null)
                .Select(field => (ISensor)new PlainSensor($"ObservableAttribute:{field.DeclaringType.Name}.{field.Name}", 1)).ToList();
    }
}
